#include "io/location.hpp"

namespace tileinv {

std::string lower_case(std::string text) {
    std::ranges::transform(text, text.begin(), [](char letter) {
        return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    });
    return text;
}

Location::Location(const std::string& name) : file(name) {
    std::error_code ignored;
    if (fs::exists(file, ignored)) {
        return;
    }
    // Either side may hold a colon, so a file that exists decides.
    std::size_t colon = name.rfind(":/");
    for (std::size_t at = name.find(':'); at != std::string::npos; at = name.find(':', at + 1)) {
        if (fs::is_regular_file(name.substr(0, at), ignored) &&
            (colon == std::string::npos || name[at + 1] == '/')) {
            colon = at;
            break;
        }
    }
    if (colon != std::string::npos && !fs::is_directory(name.substr(0, colon + 1), ignored)) {
        file = name.substr(0, colon);
        dataset = ("/" / fs::path(name.substr(colon + 1))).lexically_normal();
        dataset.erase(dataset.find_last_not_of('/') + 1);
    }
}

} // namespace tileinv
