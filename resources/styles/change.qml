<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="0.8" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="0" color="#ffffff" alpha="0" label="No canopy"/>
        <paletteEntry value="1" color="#a6d9a0" alpha="130" label="Kept"/>
        <paletteEntry value="2" color="#2c7bff" alpha="255" label="Gain"/>
        <paletteEntry value="3" color="#ff5a00" alpha="255" label="Loss"/>
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>
