# cpack runs this between installing and packing.

if(CPACK_CUDASHIM_MISSING_NOTICES)
  list(JOIN CPACK_CUDASHIM_MISSING_NOTICES ", " names)
  message(FATAL_ERROR "No licence notice was found for what the binaries contain: ${names}. Put each into a "
                      "directory as NAME.txt, and configure with -DCUDASHIM_NOTICES=DIRECTORY.")
endif()

# Debian's policy.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
  file(RENAME "${share}/doc/cudashim/LICENSE" "${share}/doc/cudashim/copyright")
  file(APPEND "${share}/doc/cudashim/copyright" "\nThe notices of the libraries that are linked in are in notices/.\n")
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
  execute_process(COMMAND gzip -9n "${share}/man/man1/shimprobe.1")
endif()
