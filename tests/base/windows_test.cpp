#include <winsock2.h>

#include <future>
#include <thread>

#include "base/job_limits.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/modules.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/process.h"
#include "stoker/base/sockets.h"
#include "stoker/base/system.h"
#include "support/support.h"

namespace stoker::test {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

TEST_CASE("a command line is split as in Microsoft's documentation") {
    for (const auto& [line, words] :
         std::vector<std::pair<std::string, Words>>{{R"(p "a b c" d e)", {"p", "a b c", "d", "e"}},
                                                    {R"(p "ab\"c" "\\" d)", {"p", "ab\"c", "\\", "d"}},
                                                    {R"(p a\\\b d"e f"g h)", {"p", R"(a\\\b)", "de fg", "h"}},
                                                    {R"(p a\\\"b c d)", {"p", R"(a\"b)", "c", "d"}},
                                                    {R"(p a\\\\"b c" d e)", {"p", R"(a\\b c)", "d", "e"}},
                                                    {R"(p a"b"" c d)", {"p", "ab\" c d"}},
                                                    {R"("C:\a b\"p  "" x\ )", {R"(C:\a b\p)", "", "x\\"}}}) {
        CHECK_MESSAGE(win32::split_command_line(line) == words, line);
    }
}

TEST_CASE("paths keep their drive or their share, and lose the long prefix") {
    for (const auto& [written, whole] : std::vector<std::pair<std::string, std::string>>{
             {R"(D:\a/b\..\c)", "D:/a/c"},
             {R"(\\server\share\a\..\c)", "//server/share/c"},
             {"//server/share/c", "//server/share/c"},
             {R"(\\?\D:\a)", "D:/a"},
             {R"(\\?\UNC\server\share\a)", "//server/share/a"}}) {
        const Path path = to_path(written);
        CHECK(is_absolute(path));
        CHECK(to_text(normal_path(path_from("C:/other", path))) == whole);
        CHECK(to_text(absolute_path(path)) == whole);
    }
    CHECK(comparable_name(to_path("Été\\A")) == comparable_name(to_path("éTÉ/a")));
    CHECK(verbatim_text(to_path("a\\b/c")) == "a\\b/c");
    CHECK(to_path("\xe9\xe9.jpg").extension() == ".jpg");  // Not UTF-8, and no reason to throw.
}

TEST_CASE("files are found and written on a share") {
    const TempFolder folder;
    folder.write("set/a.jpg", "picture");
    // The share of its own drive, which Windows gives to administrators.
    const std::string local = to_text(folder.path());
    const Path share = to_path(fmt::format("//localhost/{}${}", local[0], local.substr(2)));
    if (!is_folder(share)) return skip("there is no share at " + to_text(share));

    const std::optional<Path> found = PathFinder({"C:/other"}).find(to_text(share / "set/a.jpg"));
    CHECK(read_file(found.value_or(Path())) == "picture");
    prepare_folder(share / "backup/new");
    write_file(share / "backup/new/b", "weights");
    CHECK(read_file(folder / "backup/new/b") == "weights");
    CHECK(list_folder(share) == std::vector{share / "backup", share / "set"});
    CHECK(free_space(share) > 0U);
}

TEST_CASE("a replacement waits for a program that holds the file, but not for ever") {
    const TempFolder folder;
    const Path path = folder.write("chart.png", "old");
    for (const DWORD sharing : {DWORD{FILE_SHARE_READ}, win32::kShareAll}) {
        win32::Handle viewer = win32::open_handle(win32::system_name(path), GENERIC_READ, sharing);
        REQUIRE(viewer);
        if (sharing == FILE_SHARE_READ) {
            CHECK(rename_file(folder.write("fresh", "new"), path, 20ms).message() ==
                  "another program has it open");
            CHECK(read_file(path) == "old");
        }
        const auto closing = std::async(std::launch::async, [&] {
            std::this_thread::sleep_for(100ms);
            viewer.reset();
        });
        AtomicFile file(path);
        file.write(std::to_string(sharing));
        file.commit();
        closing.wait();
        CHECK(read_file(path) == std::to_string(sharing));
    }
}

TEST_CASE("NUL and a named pipe are written directly") {
    REQUIRE(is_stream("NUL"));
    write_file("NUL", "x");
    const Path name = to_path(fmt::format(R"(\\.\pipe\stoker-test-{})", GetCurrentProcessId()));
    const win32::Handle pipe(CreateNamedPipeW(name.c_str(), PIPE_ACCESS_INBOUND, 0, 1, 64, 64, 0, nullptr));
    write_file(name, "x");
    char letter = 0;
    DWORD count = 0;
    ReadFile(pipe.get(), &letter, 1, &count, nullptr);
    CHECK(letter == 'x');
}

TEST_CASE("a library gets a name that fopen can open") {
    const TempFolder folder;
    const Path path = folder.write("视频/一.avi", "video");
    const std::string name = name_for_library(path);
    if (GetACP() != CP_UTF8 && name.find("视频") != std::string::npos)
        return skip("this disk has no 8.3 names");
    CHECK(File(std::fopen(name.c_str(), "rb")) != nullptr);
    CHECK(same_file(to_path(name), path));
}

TEST_CASE("the environment and the home folder may have any letters") {
    const std::string before = environment_variable("USERPROFILE").value_or("");
    SetEnvironmentVariableW(L"USERPROFILE", (L"C:\\用户\\" + std::wstring(300, L'x')).c_str());
    for (const char* written : {"~/a", "~\\a"})
        CHECK(to_text(expand_home(written)) == "C:/用户/" + std::string(300, 'x') + "/a");
    SetEnvironmentVariableW(L"USERPROFILE", win32::widen(before).c_str());
    CHECK_FALSE(environment_variable("STOKER_NOT_SET"));
}

TEST_CASE("a printed command is quoted for PowerShell and cmd") {
    CHECK(command_to_enter("D:/my runs/a") == R"(pushd "D:\my runs\a")");
    CHECK(shell_word("a.data") == "a.data");
    CHECK(shell_word("it's $5") == "'it''s $5'");
}

TEST_CASE("cores follow the affinity, the processor groups and a job's cap") {
    DWORD_PTR own = 0, all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
    REQUIRE(SetProcessAffinityMask(GetCurrentProcess(), own & (~own + 1)) != FALSE);
    CHECK(usable_cores() == 1);
    SetProcessAffinityMask(GetCurrentProcess(), own);

    using win32::CpuRate;
    const std::vector<int> one{48}, both{48, 48};
    constexpr uint64_t kWholeGroup = (uint64_t{1} << 48) - 1;
    CHECK(win32::cores_within(one, kWholeGroup, {}, 96) == 48);
    CHECK(win32::cores_within(both, kWholeGroup, {}, 96) == 96);
    CHECK(win32::cores_within(both, 0, {CpuRate::kEnabled | CpuRate::kHardCap, 2500}, 96) == 24);
    CHECK(win32::cores_within(both, 0, {CpuRate::kEnabled | CpuRate::kRange, 5000 << 16 | 100}, 96) == 48);
    CHECK(win32::cores_within(both, 0, {CpuRate::kEnabled | JOB_OBJECT_CPU_RATE_CONTROL_WEIGHT_BASED, 5},
                              96) == 96);
}

TEST_CASE("free memory follows the page file and a job's limits") {
    const MEMORYSTATUSEX system{.ullAvailPhys = 9000, .ullAvailPageFile = 8000};
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{.ProcessMemoryLimit = 5000, .JobMemoryLimit = 6000};
    CHECK(win32::memory_within(system, job, 1000, 3000) == 8000);
    job.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY;
    CHECK(win32::memory_within(system, job, 1000, 3000) == 4000);
    job.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_JOB_MEMORY;
    CHECK(win32::memory_within(system, job, 1000, 3000) == 3000);
    CHECK(win32::memory_within(system, job, 1000, 7000) == 0);
}

TEST_CASE("a module is found by its bare name") {
    const auto process_id =
        reinterpret_cast<DWORD(WINAPI*)()>(load_module_function("kernel32.dll", "GetCurrentProcessId"));
    CHECK(process_id() == GetCurrentProcessId());
}

TEST_CASE("a port that a server has is not shared, and is named as the fault") {
    WSADATA winsock{};
    REQUIRE(WSAStartup(MAKEWORD(2, 2), &winsock) == 0);
    sockaddr_in address{.sin_family = AF_INET};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* place = reinterpret_cast<sockaddr*>(&address);
    int size = sizeof address;
    const SOCKET first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
    for (const SOCKET server : {first, second}) allow_restart_only(server);
    REQUIRE(
        (bind(first, place, size) == 0 && listen(first, 1) == 0 && getsockname(first, place, &size) == 0));
    CHECK(bind(second, place, size) != 0);
    CHECK(find_bind_fault("127.0.0.1", ntohs(address.sin_port)) == BindFault::port_in_use);
    for (const SOCKET server : {first, second}) closesocket(server);
}

}  // namespace stoker::test
