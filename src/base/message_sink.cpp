#include "stoker/base/message_sink.h"

#include <mutex>
#include <string>
#include <utility>

#include "stoker/base/unicode.h"

namespace stoker {
namespace {

std::mutex sink_mutex;
std::shared_ptr<MessageSink> installed_sink;
thread_local MessageSink* thread_sink = nullptr;

/// The sink is called without our lock, as it may wait for one of its own, such as an interpreter's.
std::shared_ptr<MessageSink> current_sink() {
    if (thread_sink != nullptr) return {std::shared_ptr<void>(), thread_sink};  // without owning it
    const std::lock_guard lock(sink_mutex);
    return installed_sink;
}

/// What a user's file holds must neither hide nor command a terminal.
std::string escaped(std::string_view text) {
    return escape_controls(text, "\n\t");
}

}  // namespace

void set_message_sink(std::shared_ptr<MessageSink> sink) {
    const std::lock_guard lock(sink_mutex);
    installed_sink.swap(sink);
}

ThreadMessageSink::ThreadMessageSink(MessageSink& sink) : outer_(std::exchange(thread_sink, &sink)) {}

ThreadMessageSink::~ThreadMessageSink() {
    thread_sink = outer_;
}

bool is_terminal(Stream stream) {
    const auto sink = current_sink();
    return sink && sink->is_terminal(stream);
}

void write_text(Stream stream, std::string_view text) {
    if (const auto sink = current_sink()) sink->write(stream, escaped(text));
}

void write_for_scripts(std::string_view text) {
    if (const auto sink = current_sink()) sink->write_for_scripts(escaped(text));
}

void show_status(std::string_view status) {
    if (const auto sink = current_sink()) sink->show_status(status);
}

}  // namespace stoker
