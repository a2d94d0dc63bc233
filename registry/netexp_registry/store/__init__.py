"""An experiment's stored design and draw, as Parquet and JSON that later versions can open."""
