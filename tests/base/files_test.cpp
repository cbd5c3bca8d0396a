#include "support/support.h"

namespace stoker::test {

TEST_CASE("a file is replaced only by a whole one") {
    const TempFolder folder;
    const Path path = folder.write("net.weights", "old");
    {
        AtomicFile abandoned(path);
        abandoned.write("half");
    }
    AtomicFile file(path);
    file.write("new");
    CHECK(read_file(path) == "old");
    file.commit();
    CHECK(read_file(path) == "new");
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("a path is tried from the working directory, then from the file that names it") {
    const TempFolder folder;
    const Path data = folder.write("set/obj.data", "");
    const Path list = folder.write("set/only-here.txt", "");
    CHECK(find_path("only-here.txt", data) == list);
    CHECK(find_path(".", data) == Path("."));
    CHECK_FALSE(find_path("nowhere.txt", data));
    CHECK_FALSE(find_path("", data));
}

TEST_CASE("a folder is refused as a file before anything is written") {
    const TempFolder folder;
    CHECK_CONTAINS(error_of([&] { const AtomicFile file(folder.path()); }), "it is a folder");
}

TEST_CASE("file errors give the path and the reason") {
    const TempFolder folder;
    CHECK_CONTAINS(error_of([&] { read_file(folder / "absent"); }), "absent: cannot be opened");
    CHECK_CONTAINS(error_of([&] { read_file(folder.path()); }), "cannot be read");
    CHECK_CONTAINS(error_of([&] { prepare_folder(folder.write("file", "") / "backup"); }),
                   "cannot be created");
}

}  // namespace stoker::test
