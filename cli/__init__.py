"""The command line: a module per command, which parses, calls the library and prints."""
