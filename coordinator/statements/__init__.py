"""What each kind of statement does. dispatch.py gives each handler the parts that it needs."""
