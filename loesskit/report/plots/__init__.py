"""The figures. They follow the user's matplotlib style and change no global state."""
