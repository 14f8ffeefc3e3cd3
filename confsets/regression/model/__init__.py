"""Models of a response's centre and scale: the built-in ones, and users' own."""
