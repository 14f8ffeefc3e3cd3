-- R cells run through rpy2's %%R magic. Show them as the R that they are.
function CodeBlock(block)
  local code, found = block.text:gsub("^%%%%R[^\n]*\n", "")
  if found > 0 then
    return pandoc.CodeBlock(code, { class = "r" })
  end
end

-- GitHub reads a figure's description only from a plain Markdown image.
function Image(image)
  return pandoc.Image(image.attributes["fig-alt"], image.src)
end
