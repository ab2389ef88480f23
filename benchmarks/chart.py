"""Draws accuracy against cost for each method, from what `pokemqa eval --json` printed."""

import argparse

import matplotlib.pyplot as plt
from parts import read


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+")
    parser.add_argument("--out", default="docs/accuracy.png")
    options = parser.parse_args()
    methods = {name: m for path in options.results for name, m in read(path)["methods"].items()}
    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for name, figures in methods.items():
        share, tokens = 100 * figures["acc"]["share"], figures["per_question"]["total_tokens"]
        low, high = (100 * bound for bound in figures["acc"]["interval"])
        colour = "tab:blue" if name == "auto" else "dimgray"
        axes.errorbar(tokens, share, [[share - low], [high - share]], fmt="o", color=colour)
        axes.annotate(name, (tokens, share), (7, 3), textcoords="offset points", color=colour)
    axes.set(xscale="log", ylim=(0, 100), xlabel="Model tokens a question", ylabel="Right, %")
    axes.set_title("MQuAKE-2002, all edited, first phrasing, with 95% intervals", fontsize=10)
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(options.out, dpi=120)


if __name__ == "__main__":
    main()
