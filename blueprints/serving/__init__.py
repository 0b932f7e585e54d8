"""What stands between the web server and the application. `front.py` tells the whole way."""
