"""Connects the web server to the application. `front.py` shows a request's whole way."""
