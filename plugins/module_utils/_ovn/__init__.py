"""OVN's DNS rows, through its own command-line tools."""
