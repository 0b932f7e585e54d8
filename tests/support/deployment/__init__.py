"""What surrounds a deployed web server: proxies, a second machine, DNS and crowds of clients."""
