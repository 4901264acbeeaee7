"""The long task: bussing a table, seen by two cameras, by policies that look again after every chunk."""
