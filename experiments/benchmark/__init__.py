"""Time and peak memory of every feature, beside other libraries. docs/speed.md gives the method."""
