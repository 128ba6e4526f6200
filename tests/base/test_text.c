#include "base/version.h"
#include "support/machine.h"

#include <stdlib.h>
#include <string.h>

/* R08 */
static void cudnn_numbers_are_decoded_by_range(void **state) {
    (void)state;
    static const long numbers[] = {7605, 8907, 90100, 91002};
    static const char *const names[] = {"7.6.5", "8.9.7", "9.1.0", "9.10.2"};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        assert_string_equal(version_string(&arena, version_of_cudnn(numbers[i])), names[i]);
        assert_true(i == 0 || version_compare(version_of_cudnn(numbers[i]), version_parse(names[i - 1])) > 0);
    }
    assert_int_equal(version_parse("99999999999.1").parts, 0);
    arena_free(&arena);
}

static void any_bytes_stay_text(void **state) {
    (void)state;
    static const char alphabet[] = "a \"'\\$`\n\033\x7f\x80\x9b\xa0\xc2\xe0\xed\xf0\xf4\xff";
    unsigned seed = 1;
    for (int round = 0; round < 200; round++) {
        char bytes[12] = "";
        for (size_t i = 0; i + 1 < sizeof bytes; i++)
            bytes[i] = alphabet[rand_r(&seed) % (sizeof alphabet - 1)];
        struct text json = {0}, printable = {0}, word = {0};
        text_add(&json, "[");
        text_add_json(&json, bytes);
        text_add(&json, "]");
        assert_true(json_is_string(json_at(parse_json(text_string(&json)), "0")));
        text_add_printable(&printable, bytes);
        assert_null(strpbrk(text_string(&printable), "\n\033\x7f\xff"));
        assert_null(strstr(text_string(&printable), "\xc2\x9b"));
        text_add_shell(&word, bytes);
        assert_string_equal(output_of("printf %%s %s", text_string(&word)), bytes);
        text_free(&json);
        text_free(&printable);
        text_free(&word);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(cudnn_numbers_are_decoded_by_range),
        MACHINE_TEST(any_bytes_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
