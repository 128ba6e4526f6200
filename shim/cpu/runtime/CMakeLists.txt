target_sources(cudashim_cpu PRIVATE
  allocation.c capture.c context.c copy.c device.c driver.c event.c graph.c machine.c memory.c pool.c staging.c
  state.c stream.c tree.c work.c)
