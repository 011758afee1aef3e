"""Plot specifications shared with R, and their rendering with matplotlib."""
