#include "backend/cuda/plan_cache.h"

#include "stoker/base/console.h"
#include "stoker/base/error.h"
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

PlanCache::PlanCache(Path file) : file_(std::move(file)), winners_(read_winners(file_)) {}

std::string PlanCache::winner(const std::string& convolution) const {
    const auto found = winners_.find(convolution);
    return found != winners_.end() ? found->second : "";
}

void PlanCache::remember(const std::string& convolution, const std::string& engine) {
    winners_[convolution] = engine;
    changed_ = true;
}

void PlanCache::save() {
    if (!std::exchange(changed_, false) || file_.empty()) return;
    winners_.merge(read_winners(file_));
    try {
        std::error_code reported_below;
        std::filesystem::create_directories(file_.parent_path(), reported_below);
        AtomicFile file(file_, false);
        file.write(fmt::format("{}\n", kFormat));
        for (const auto& [convolution, engine] : winners_)
            file.write(fmt::format("{} {}\n", convolution, engine));
        file.commit();
    } catch (const Error& error) {
        print_warning("{}. The next run will time its convolutions again; STOKER_CACHE names another folder.",
                      error.what());
        file_.clear();
    }
}

}  // namespace stoker::cuda
