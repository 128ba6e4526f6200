target_sources(cudashim_cpu PRIVATE api.c mrg32k3a.c philox.c sequence.c xorwow.c)
