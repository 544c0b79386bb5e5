"""The class report that a teacher gets on launching the tool."""
