"""Text, HTML and figures from arrays and labels. Only it imports matplotlib."""
