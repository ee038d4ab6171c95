# A tour that needs no model and no key. From the root of the checkout:
#
#     ganger run examples/tour.yaml
#
# The first three tasks run at once, each in a sandbox with its own view of the checkout.

# Keep the result for `ganger diff`, and leave the checkout as it is.
apply: false

# This runs last, on the merged tree, and passes only if both edits to the menu are there.
check: sh examples/bakery/check.sh

tasks:
  # These two edit the same file, and neither sees the other. Their changes are merged.
  - id: add-bread
    run: sed -i '/^## Bread/a - Sourdough, 6.00' examples/bakery/menu.md
    writes: [examples/bakery/menu.md]
    check: grep -q Sourdough examples/bakery/menu.md

  - id: add-cake
    run: sed -i '/^## Cake/a - Plum cake, 4.50' examples/bakery/menu.md
    writes: [examples/bakery/menu.md]
    check: grep -q Plum examples/bakery/menu.md

  # This one tries a host that was not allowed. It succeeds only if it is refused.
  - id: phone-home
    run: "! git ls-remote https://rival-bakery.invalid/recipes.git"
    writes: []

  # This one starts from the merged menu.
  - id: count
    needs: [add-bread, add-cake]
    run: |
      echo "$(grep -c '^- ' examples/bakery/menu.md) things to eat" | tee examples/bakery/sign.txt
    writes: [examples/bakery/sign.txt]
