"""A store on loopback: broker, simulator, the real gateway and the assistant. Needs the `demo` extra."""
