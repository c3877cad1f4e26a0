// A file has an element for each variable, after a header in version 5. matio reports neither a truncated
// element nor a damaged compressed one, and inflates from the start for every piece that it reads.
#pragma once

#include "io/readers.hpp"

namespace tileinv {

class MatlabElements {
public:
    /// Refuses a file that ends within an element.
    MatlabElements(SharedFile file, std::string shown);

    Index count() const { return std::ssize(elements_); }

    struct Plain {
        SharedFile file;
        Index bytes; ///< of its element
    };
    /// A file in which this variable is not compressed: the original, or a checked copy of that one alone.
    Plain plain(Index index, const Options& options) const;

private:
    struct Element {
        Span bytes;
        bool compressed;
    };

    /// Nothing, unless one starts at `offset`.
    std::optional<Element> version_4_element(Index offset) const;
    std::optional<Element> version_5_element(Index offset) const;

    SharedFile file_;
    std::string shown_;
    std::vector<Element> elements_;
};

} // namespace tileinv
