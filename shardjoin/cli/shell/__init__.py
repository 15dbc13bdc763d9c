"""What `shardjoin sql` runs statements with, from a script or at the prompt."""
