"""Questions about finished work. All of it only reads."""
