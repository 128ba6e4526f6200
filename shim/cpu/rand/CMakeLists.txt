target_sources(cudashim_cpu PRIVATE api.c mrg32k3a.c philox.c sequence.c xorwow.c)
# At -O2 the loops that turn words into values are not vectorised.
set_source_files_properties(sequence.c TARGET_DIRECTORY cudashim_cpu PROPERTIES COMPILE_OPTIONS -O3)
