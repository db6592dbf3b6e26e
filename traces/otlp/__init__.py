"""OTLP over HTTP and gRPC: two thin transports on one receiver."""
