"""The link to an MQTT broker, on paho."""
