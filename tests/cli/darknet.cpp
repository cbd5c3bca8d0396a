#include "cli/darknet.h"

#include <chrono>
#include <thread>

#include "stoker/base/text.h"

namespace stoker::test {

DarknetProcess::DarknetProcess(const Arguments& arguments, const Path& folder, std::string_view input,
                               const Arguments& launcher) {
    streams_.write("in", input);
    for (const char* stream : {"out", "err"}) streams_.write(stream, "");
    Arguments words = launcher;
    words.emplace_back(STOKER_EXECUTABLE);
    words.insert(words.end(), arguments.begin(), arguments.end());
    start(std::move(words), folder);
}

DarknetProcess::~DarknetProcess() {
    send(Event::kill);
    has_ended(true);
}

bool DarknetProcess::wait_for_output(std::string_view text) {
    return wait_for("out", text);
}

bool DarknetProcess::wait_for_error(std::string_view text) {
    return wait_for("err", text);
}

bool DarknetProcess::wait_for(const char* stream, std::string_view text) {
    while (true) {
        const bool ended = has_ended(false);
        if (read_file(streams_ / stream).find(text) != std::string::npos) return true;
        if (ended) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

Outcome DarknetProcess::finish() {
    REQUIRE(has_ended(true));
    return {status_, read_file(streams_ / "out"), read_file(streams_ / "err")};
}

std::string darknet_executable() {
    return STOKER_EXECUTABLE;
}

Outcome run_darknet(const Arguments& arguments, const Path& folder, std::string_view input) {
    return DarknetProcess(arguments, folder, input).finish();
}

Outcome run_darknet_ok(const Arguments& arguments, const Path& folder, std::string_view input) {
    Outcome outcome = run_darknet(arguments, folder, input);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome;
}

double number_after(std::string_view text, std::string_view label) {
    const size_t place = text.rfind(label);
    REQUIRE_MESSAGE(place != std::string_view::npos, "no '", label, "' in: ", text);
    const NumberPrefix number = parse_number_prefix(trim(text.substr(place + label.size())));
    REQUIRE_MESSAGE(number.length > 0, "no number after '", label, "' in: ", text);
    return number.value;
}

std::string shared_file(std::string_view relative) {
    return to_text(shared_path(relative));
}

std::string source_file(std::string_view relative) {
    return to_text(source_path(relative));
}

}  // namespace stoker::test
