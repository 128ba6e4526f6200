add_cpu_test(cpu_rand SOURCES test_rand.c ENVIRONMENT SHIM_LOG=warn)
