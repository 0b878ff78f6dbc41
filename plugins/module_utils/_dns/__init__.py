"""DNS servers: their files, and messages exchanged with them."""
