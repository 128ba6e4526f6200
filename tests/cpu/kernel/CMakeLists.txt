add_cmocka_test(test_fatbin SOURCES test_fatbin.c "${PROJECT_SOURCE_DIR}/shim/binary/fatbin.c")
