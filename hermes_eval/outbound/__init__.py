"""Make the HTTP requests that leave the machine: to a judge, an export's server or a monitor."""
