"""Models: which one answers, and one request to it. Nothing outside this package imports a provider."""
