<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="0.7" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="0" color="#ffffff" alpha="0" label="No canopy"/>
        <paletteEntry value="1" color="#1fd655" alpha="255" label="Canopy"/>
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>
