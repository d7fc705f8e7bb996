"""The support picker."""
