#include "backend/cuda/plan_cache.h"

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/text.h"

namespace stoker::cuda {
namespace {

constexpr std::string_view kFormat = "stoker cudnn plans 1";

std::map<std::string, std::string> read_winners(const Path& file) {
    std::string text;
    try {
        text = read_file(file);
    } catch (const Error&) {
        return {};
    }
    const std::vector<std::string_view> lines = split(text, '\n');
    if (lines.empty() || lines[0] != kFormat) return {};
    std::map<std::string, std::string> winners;
    for (const std::string_view line : lines) {
        const std::vector<std::string_view> words = split(line, ' ');
        if (words.size() == 2) winners.emplace(words[0], words[1]);
    }
    return winners;
}

}  // namespace

struct PlanCache::Content {
    std::mutex mutex;
    Path file;
    std::map<std::string, std::string> winners;
    std::set<std::string> timed;
    bool changed = false;
};

PlanCache::PlanCache(const Path& file) {
    static std::mutex mutex;
    static std::map<Path, std::weak_ptr<Content>> open;
    const std::lock_guard lock(mutex);
    if (!file.empty()) content_ = open[file].lock();
    if (content_) return;
    open[file] = content_ = std::make_shared<Content>();
    content_->file = file;
    content_->winners = read_winners(file);
}

std::string PlanCache::winner(const std::string& convolution) const {
    const std::lock_guard lock(content_->mutex);
    const auto found = content_->winners.find(convolution);
    return found != content_->winners.end() ? found->second : "";
}

std::string PlanCache::remember(const std::string& convolution, const std::string& engine) {
    const std::lock_guard lock(content_->mutex);
    if (content_->timed.insert(convolution).second) {
        content_->winners[convolution] = engine;
        content_->changed = true;
    }
    return content_->winners[convolution];
}

void PlanCache::save() {
    const std::lock_guard lock(content_->mutex);
    Path& path = content_->file;
    if (!std::exchange(content_->changed, false) || path.empty()) return;
    content_->winners.merge(read_winners(path));
    try {
        std::ignore = make_folders(path.parent_path());  // a failure is reported below
        AtomicFile file(path, false);
        file.write(fmt::format("{}\n", kFormat));
        for (const auto& [convolution, engine] : content_->winners)
            file.write(fmt::format("{} {}\n", convolution, engine));
        file.commit();
    } catch (const Error& error) {
        print_warning("{}. The next run will time its convolutions again; STOKER_CACHE names another folder.",
                      error.what());
        path.clear();
    }
}

}  // namespace stoker::cuda
