"""The REST routes and the web page, served by the coordinator's process."""
