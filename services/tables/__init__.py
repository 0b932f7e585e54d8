"""Reads and writes tables in files, whatever their rows mean. `table_reader` is the way in."""
