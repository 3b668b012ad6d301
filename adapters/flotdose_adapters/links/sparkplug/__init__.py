"""The Sparkplug B host application, which is never the primary one."""
