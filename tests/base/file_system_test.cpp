#include "stoker/base/file_system.h"

#include "stoker/base/file_lock.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "support/support.h"

namespace stoker::test {

using namespace std::chrono_literals;

TEST_CASE("files work under any letters, and far past 260 characters") {
    const TempFolder top;
    Path folder = top / "我的 数据";
    for (int depth = 0; depth < 8; ++depth) folder /= to_path("é🙂" + std::string(50, 'x'));
    prepare_folder(folder);
    const Path first = folder / to_path("一.txt"), second = folder / to_path("二.txt");
    const std::string bytes = "a\r\n\x1a\n";
    write_file(first, bytes);
    append_to_file(first, bytes);
    CHECK(read_file(first) == bytes + bytes);
    CHECK(file_info(first).bytes == 2 * bytes.size());
    CHECK((std::chrono::abs(file_info(first).modified - std::chrono::system_clock::now()) < 10min));
    CHECK(free_space(folder) > 0U);

    CHECK_FALSE(duplicate_file(first, second));
    CHECK(same_file(first, second));
    write_file(second, "other");
    CHECK_FALSE(same_file(first, second));
    CHECK(list_folder(folder) == std::vector{first, second});
    CHECK(real_path(folder / ".." / folder.filename() / "new") == folder / "new");

    CHECK_FALSE(rename_file(second, first));
    CHECK(read_file(first) == "other");
    CHECK(remove_file(first));
    CHECK(remove_file(first));
    CHECK(list_folder(folder).empty());
}

TEST_CASE("a folder is listed in the order of UTF-8") {
    const TempFolder folder;
    const std::vector expected{folder.write("Z", ""), folder.write("a", ""), folder.write("（", ""),
                               folder.write("🙂", "")};
    CHECK(list_folder(folder.path()) == expected);
}

TEST_CASE("a file that is being read can be renamed and removed") {
    const TempFolder folder;
    const Path path = folder.write("a", "one\n\nlast");
    const File reader = open_for_reading(path);
    CHECK_FALSE(rename_file(path, folder / "b"));
    CHECK(remove_file(folder / "b"));
    for (const char* line : {"one", "", "last"}) CHECK(read_line(reader.get()) == line);
    CHECK_FALSE(read_line(reader.get()));
    REQUIRE(seek_to(reader.get(), (uint64_t{1} << 32) + 1));
    CHECK(std::fgetc(reader.get()) == EOF);
}

TEST_CASE("a lock has one holder, and leaves no file") {
    const TempFolder folder;
    {
        const FileLock first(folder / "a.lock");
        CHECK(first.held());
        for (int attempt = 0; attempt < 2; ++attempt) CHECK_FALSE(FileLock(folder / "a.lock").held());
    }
    CHECK(list_folder(folder.path()).empty());
    CHECK(FileLock(folder / "a.lock").held());
}

}  // namespace stoker::test
