"""Holds the HTTP layer, whose views parse a request, call a service and render the result."""
