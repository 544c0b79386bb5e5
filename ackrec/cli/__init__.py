"""The command line: parse, call the library, show. Commands import what they need when run."""
