-- A Python example that is followed at once by one in R is shown beside it.
local function is_code(block, language)
  return block ~= nil and block.t == "CodeBlock" and block.classes:includes(language)
end

local function labelled(block, language)
  block.text = block.text:gsub("%s+$", "")
  return pandoc.Div({ pandoc.Plain(pandoc.Span(language, { class = "language" })), block })
end

function Blocks(blocks)
  local shown = pandoc.Blocks({})
  local at = 1
  while at <= #blocks do
    if is_code(blocks[at], "python") and is_code(blocks[at + 1], "r") then
      local pair = { labelled(blocks[at], "Python"), labelled(blocks[at + 1], "R") }
      shown:insert(pandoc.Div(pair, { class = "side-by-side" }))
      at = at + 2
    else
      shown:insert(blocks[at])
      at = at + 1
    end
  end
  return shown
end

-- A wide table scrolls by itself, and leaves the page as wide as the screen.
function Table(element)
  return pandoc.Div(element, { class = "table-responsive" })
end
