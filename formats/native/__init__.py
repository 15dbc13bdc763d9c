"""The Native format: blocks of columns, as ClickHouse holds them in memory.

It carries every result and insert of the native protocol, and those of some HTTP clients. Most
columns already lie as Arrow has them. Strings do not, since each length stands before its bytes,
and need a loop (strings.py).
"""
