"""Networks, their files and their fast execution."""
