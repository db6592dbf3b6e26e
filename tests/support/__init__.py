"""What the tests share: a real stack and a strict model server."""
