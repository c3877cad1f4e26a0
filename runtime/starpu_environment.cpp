#include "runtime/starpu_environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>

namespace tileinv {

namespace {

struct Environment {
    std::vector<std::string> own;
    std::vector<char*> entries;
};

struct KeptLists {
    std::list<Environment> recent;
    std::list<std::vector<char*>> merged;
};

KeptLists& kept_lists() {
    static auto* const lists = new KeptLists; // getenv is still called as the program ends
    return *lists;
}

/// Those that are StarPU's to read, or all others.
std::vector<char*> entries_now(bool of_starpu) {
    std::vector<char*> found;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        if ((text.starts_with("STARPU_") || text.starts_with("HWLOC_")) == of_starpu) {
            found.push_back(*entry);
        }
    }
    return found;
}

char** show(char** entries) {
    std::atomic_ref(environ).store(entries);
    return entries;
}

} // namespace

StarpuEnvironment::StarpuEnvironment(std::vector<std::string> settings)
    : found_(environ), hidden_(entries_now(true)), others_(entries_now(false)) {
    // A reader may still be in a list after it was exchanged, so the last few stay. The engine's turn guards
    // them.
    constexpr std::size_t kept = 16;
    std::list<Environment>& recent = kept_lists().recent;
    recent.resize(std::min(recent.size(), kept));
    Environment& ours = recent.emplace_front(Environment{std::move(settings), others_});
    std::ranges::transform(ours.own, std::back_inserter(ours.entries),
                           [](std::string& text) { return text.data(); });
    ours.entries.push_back(nullptr);
    shown_ = show(ours.entries.data());
}

StarpuEnvironment::~StarpuEnvironment() {
    std::vector<char*> entries = entries_now(false);
    if (environ == shown_ && entries == others_) {
        show(found_);
        return;
    }
    // Someone has changed a variable meanwhile. That stays, in a list that lives as long as the process.
    entries.insert(entries.end(), hidden_.begin(), hidden_.end());
    entries.push_back(nullptr);
    show(kept_lists().merged.emplace_back(std::move(entries)).data());
}

} // namespace tileinv
