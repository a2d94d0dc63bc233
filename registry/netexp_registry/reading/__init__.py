"""The one reader of users' files.

`formats.open_table` turns a file of any format into a `table.Table`, whose columns `labels`, `numbers` and `times`
then read.
"""
