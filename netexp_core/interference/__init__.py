"""Effects when the treatment of one unit reaches its neighbours."""
