"""What is served beside PaidOnce. These files import nothing else of ours."""
