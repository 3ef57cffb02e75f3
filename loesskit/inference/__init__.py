"""How sure a curve is: degrees of freedom, bands, tests and diagnostics, all on sorted rows."""
