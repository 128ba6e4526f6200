add_conformance(rand SOURCES rand.c)
