/* with_stoker CFG WEIGHTS NAMES PICTURE */

#include <stdio.h>
#include <stoker.h>

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    stoker_options options = stoker_default_options();
    options.names = argv[3];
    const char* file = argv[4];
    stoker_detector* detector;
    stoker_results* results;
    if (stoker_open(argv[1], argv[2], &options, &detector) != STOKER_OK ||
        stoker_detect_files(detector, &file, 1, NULL, &results) != STOKER_OK) {
        fprintf(stderr, "%s\n", stoker_last_error());
        return 1;
    }
    size_t count;
    const stoker_object* found = stoker_objects(results, 0, &count);
    for (size_t i = 0; i < count; ++i)
        printf("%s at %.0f,%.0f\n", stoker_class_name(detector, found[i].class_id), found[i].left,
               found[i].top);
    stoker_free_results(results);
    stoker_close(detector);
    return 0;
}
